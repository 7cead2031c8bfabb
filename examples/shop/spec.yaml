# Paths are relative to the folder that the program is run in: here, the repository's root.
# SHOP_URL is as in postgres://user@host/database, with no parameters. PGSSLMODE can choose the TLS.
sources:
  orders:
    from: examples/shop/sample.jsonl
sinks:
  sales:
    to: ${SHOP_URL}?table=sales
resources:
  products:
    url: ${SHOP_URL}?table=products
steps:
  price:
    params:
      cache: 1m
  total:
    state:
      totals:
        table: ${SHOP_URL}?table=customers
