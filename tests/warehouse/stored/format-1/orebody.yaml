name: Stored
calendar: {fiscal_year_starts: April}
sources:
  sales: {path: sales.csv, keep: true, recipe: [fill: {column: amount, with: mean}]}
  stores: {path: stores.csv}
dimensions:
  store: {source: stores, key: store, attributes: [city], history: {changed_at: since}}
cubes:
  sales:
    source: sales
    key: id
    date: sold
    dimensions: [store]
    rules: [{column: amount, min: 0, set_aside: true}]
    measures: {amount: {sum: amount}}
