# In a real repository, Kustomize's configMapGenerator makes this from the service's migrations folder.
apiVersion: v1
kind: ConfigMap
metadata: {name: shop-migrations, namespace: shop}
data:
  V1__customers_and_products.sql: |
    CREATE TABLE customers (
      id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
      email text NOT NULL UNIQUE,
      name text NOT NULL,
      country char(2) NOT NULL
    );
    COMMENT ON TABLE customers IS 'Everybody who has an account.';

    CREATE TABLE products (
      sku text PRIMARY KEY,
      title text NOT NULL,
      price numeric(10,2) NOT NULL CHECK (price > 0)
    );
  V2__orders.sql: |
    CREATE TABLE orders (
      id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
      customer_id bigint NOT NULL REFERENCES customers,
      email text NOT NULL,
      total numeric(10,2) NOT NULL,
      placed_at timestamptz NOT NULL DEFAULT now()
    );
    COMMENT ON COLUMN orders.total IS 'In euros, with tax.';

    CREATE TABLE order_lines (
      order_id bigint REFERENCES orders,
      sku text REFERENCES products,
      quantity int NOT NULL DEFAULT 1,
      PRIMARY KEY (order_id, sku)
    );
  V3__best_customers.sql: |
    CREATE VIEW best_customers AS
    SELECT c.email, c.country, sum(o.total) AS spent
    FROM customers c JOIN orders o ON o.customer_id = c.id
    GROUP BY c.email, c.country;
  V10__shipping.sql: |
    ALTER TABLE orders ADD COLUMN shipped_at timestamptz, ADD CHECK (shipped_at >= placed_at);
    CREATE INDEX CONCURRENTLY orders_unshipped ON orders (placed_at) WHERE shipped_at IS NULL;
  V11__roles.sql: |
    CREATE ROLE checkout LOGIN;
    CREATE ROLE support;
    CREATE ROLE marketing;
    CREATE ROLE ada LOGIN IN ROLE support;
    GRANT SELECT, INSERT, UPDATE ON customers, orders, order_lines TO checkout;
    GRANT SELECT ON customers, orders TO support;
    GRANT UPDATE (email) ON customers TO support;
    GRANT SELECT ON products TO PUBLIC;
    GRANT SELECT ON best_customers TO marketing;
