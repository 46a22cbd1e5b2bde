-- Fills, indexes and groups a table in memory, for the allocator's benchmark.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, note TEXT);
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 100000)
INSERT INTO orders
  SELECT n, 'customer ' || (n * 7919 % 5003), replace(printf('%.*c', n % 40, 'x'), 'x', 'item ')
  FROM numbers;
CREATE INDEX by_customer ON orders(customer);
SELECT customer, length(group_concat(upper(note))) FROM orders GROUP BY customer;
