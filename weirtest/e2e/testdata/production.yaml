# None of this could work in a test as it stands.
id: production
sources:
  events:
    from: kafka:production.events
    start: newest
sinks:
  counts:
    to: "discard:"
  dead-letters:
    to: kafka:production.letters
kafka:
  instance_id: the-only-one
  replication: 3
  tls:
    enabled: true
    ca_file: testdata/absent.pem
  sasl:
    mechanism: scram-sha-512
    user: weir
    password_file: testdata/absent.txt
