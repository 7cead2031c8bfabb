CREATE TABLE products (
    sku         text PRIMARY KEY,
    name        text NOT NULL,
    price_cents integer NOT NULL
);

CREATE TABLE customers (
    customer    text PRIMARY KEY,
    orders      bigint NOT NULL,
    spent_cents bigint NOT NULL
);

-- A sale has no field for the key, so the sink appends.
CREATE TABLE sales (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer text NOT NULL,
    sku      text NOT NULL,
    quantity smallint NOT NULL,
    cents    bigint NOT NULL
);

INSERT INTO products VALUES ('tea', 'Green tea', 450), ('pot', 'Teapot', 2900), ('cup', 'Cup', 800);
INSERT INTO customers VALUES ('ann', 10, 10000);
