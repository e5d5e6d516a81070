asyncapi: 3.0.0
info: {title: checkout, version: 1.0.0}
channels:
  orders: {address: orders.created}
operations:
  send-orders:
    action: send
    channel: {$ref: "#/channels/orders"}
