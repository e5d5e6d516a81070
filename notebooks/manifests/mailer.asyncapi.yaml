asyncapi: 3.0.0
info: {title: mailer, version: 1.0.0}
channels:
  invoices: {address: invoices.issued}
operations:
  receive-invoices:
    action: receive
    channel: {$ref: "#/channels/invoices"}
