title: Chief executive
cube: sales
filters: [date, country, category, channel]
where: [date=this year]

tiles:
  - {type: kpi, measure: revenue, target: targets.target}
  - {type: kpi, measure: profit}
  - {type: kpi, measure: margin, target: 30%}
  - {type: kpi, measure: customers, title: Active customers}

  - type: line
    title: Revenue by month
    measure: [revenue, last_year:revenue]
    rows: [month]
    width: 8
  - type: bar
    title: Revenue by category
    measure: [revenue]
    rows: [category]
    bad: [margin<20%]
    width: 4

  - type: scorecard
    title: Balanced scorecard
    width: 7
    height: 5
    perspectives:
      Financial:
        - {measure: revenue, target: targets.target}
        - {measure: margin, target: 30%}
      Customers:
        - {measure: customers, title: Active customers, target: "last_year:customers"}
        - {measure: order_value, target: 45}
      Operations:
        - {measure: average_discount, target: 5%, better: lower}
        - {measure: units, title: Units sold, target: "last_year:units"}
      Growth:
        - {measure: orders, target: goal, formula: {goal: "last_year:orders * 1.1"}}
        - {measure: web_share, target: 30%}
  - type: table
    title: Regions against target
    measure: [revenue, target_reached, margin]
    rows: [region]
    sort: revenue
    warn: [target_reached<95%]
    bad: [target_reached<90%]
    width: 5
    height: 5
