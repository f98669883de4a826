CREATE ROLE shop_picket LOGIN IN ROLE pg_signal_backend;
CREATE ROLE shop_apply LOGIN;
CREATE ROLE shop_webapp LOGIN;
CREATE ROLE shop_agent_a LOGIN;
CREATE ROLE shop_agent_b LOGIN;
CREATE DATABASE replenishment OWNER shop_picket;

\connect replenishment
SET ROLE shop_picket;
CREATE TABLE drafts (
    store    text,
    sku      text,
    quantity integer NOT NULL CHECK (quantity > 0),
    status   text    NOT NULL DEFAULT 'draft',
    order_id text,
    PRIMARY KEY (store, sku)
);
GRANT SELECT, INSERT, UPDATE, DELETE ON drafts TO shop_apply, shop_webapp, shop_agent_a, shop_agent_b;
