// @ts-check

document.querySelectorAll("table").forEach(enhanceTable);
all(document, ".layout").forEach(addByteMap);
all(document, ".histogram").forEach((holder) => new Histogram(holder));
all(document, ".heat-map").forEach((holder) => new HeatMap(holder));
all(document, "#cube").forEach((holder) => {
  const cube = new Cube(holder);
  const filter = new Filter(cube);
  addBreakdown(cube, filter);
  addSource(cube, filter);
  all(document, ".flame-graph").forEach((graph) => new FlameGraph(graph, cube, filter));
  filter.apply();
});
