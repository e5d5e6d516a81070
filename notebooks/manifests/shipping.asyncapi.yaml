asyncapi: 3.0.0
info: {title: shipping, version: 1.0.0}
channels:
  orders: {address: orders.created}
operations:
  receive-orders:
    action: receive
    channel: {$ref: "#/channels/orders"}
