name: Corner Stores

sources:  # keep: false makes the warehouse mirror a source, even when rows leave it
  sales: {path: data/sales-*.csv, keep: false}
  stores: {path: data/stores.csv, keep: false}
  products: {path: data/products.csv, keep: false}
  customers: {path: data/customers.csv, keep: false}
  targets: {path: data/targets.csv, keep: false}

dimensions:
  store:
    source: stores
    key: store_id
    hierarchy: [country, region, city, store_name]
    attributes: [store_type]
    history: {changed_at: valid_from}  # a sale stays in the region that its store was in that day
  product:
    source: products
    key: sku
    hierarchy: [category, product_name]
    attributes: [list_price]
  customer:
    source: customers
    key: customer_id
    attributes: [age, loyalty_card, complaints, distance_km, churned]

cubes:
  sales:
    source: sales
    key: [order_id, line]
    date: sold_at
    dimensions: {store: store_id, product: sku, customer: customer_id}
    attributes: [channel]
    measures:
      revenue: {sum: revenue, format: currency}
      profit: {sum: profit, format: currency}
      orders: {distinct: order_id}
      customers: {distinct: customer_id}
      units: {sum: quantity}
      lines: {count: "*"}
      average_price: {mean: price, format: currency}
      margin: {formula: profit / revenue, format: percent}
      order_value: {formula: revenue / orders, format: currency}
      target_reached: {formula: "revenue / to_date:targets.target", format: percent}
      web_revenue: {sum: revenue, where: channel=Web, format: currency}
      web_share: {formula: web_revenue / revenue, format: percent}
      average_discount: {mean: discount, format: percent}
  targets:
    source: targets
    key: [store_id, starts]
    date: starts
    dimensions: {store: store_id}
    measures:
      target: {sum: target, format: currency}
