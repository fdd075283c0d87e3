// @ts-check

document.querySelectorAll("table").forEach(enhanceTable);
all(document, ".layout").forEach(addByteMap);
all(document, ".histogram").forEach((holder) => new Histogram(holder));
all(document, ".heat-map").forEach((holder) => new HeatMap(holder));
