steps:
  - dedupe
  - outliers: {column: Price, method: z, limit: 2}
  - derive: {per_foot: "round(Price / Size, 2)"}
  - bin: {column: Rooms, edges: [3, 5], labels: [small, medium, large]}
