title: Country head
cube: sales
for_each: country
open_to_all: true  # it names no member, so an account with a row filter may see it
filters: [date, category, channel]
where: [date=this year]

tiles:
  - {type: kpi, measure: revenue, target: targets.target}
  - {type: kpi, measure: margin, target: 30%}
  - {type: kpi, measure: orders}
  - {type: kpi, measure: order_value, target: 45}

  - type: table
    title: Stores against target
    measure: [revenue, target_reached, growth, margin]
    formula: {growth: "growth_on_year:revenue"}
    rows: [store_name]
    sort: revenue
    totals: true
    warn: [target_reached<100%]
    bad: [target_reached<90%]
    height: 5
  - type: line
    title: Revenue against target
    measure: [revenue, "to_date:targets.target"]
    rows: [month]
    height: 5

  - type: stacked
    title: Revenue by category and channel
    measure: [revenue]
    rows: [category]
    columns: [channel]
    width: 4
  - type: bar
    title: Best products by profit
    measure: [profit]
    rows: [product_name]
    top: 8
    others: false
    width: 4
  - type: analysis
    title: What sells together
    analysis: rules
    options: {basket: order_id, item: product_name}
    top: 4
    width: 4
