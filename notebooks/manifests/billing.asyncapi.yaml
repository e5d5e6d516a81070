asyncapi: 3.0.0
info: {title: billing, version: 1.0.0}
channels:
  orders: {address: orders.created}
  invoices: {address: invoices.issued}
operations:
  receive-orders:
    action: receive
    channel: {$ref: "#/channels/orders"}
  send-invoices:
    action: send
    channel: {$ref: "#/channels/invoices"}
