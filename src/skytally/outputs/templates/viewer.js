const data = JSON.parse(document.getElementById("data").textContent);
const map = document.getElementById("map");

function element(tag, text, parent) {
  const made = document.createElement(tag);
  if (text !== null) made.textContent = text;
  parent?.append(made);
  return made;
}

function factsTable(pairs, parent) {
  const table = element("table", null, parent);
  for (const [name, value] of pairs.filter(([, value]) => value !== null && value !== undefined)) {
    const row = element("tr", null, table);
    element("th", name, row);
    element("td", value, row);
  }
}

const axes = (points) => ({ x: points.map((p) => p?.[0] ?? null), y: points.map((p) => p?.[1] ?? null) });
const lines = (runs) => axes(runs.flatMap((run) => [...run, null]));

const picture = ({ url, extent: [left, bottom, right, top] }) => ({
  source: url, x: left, y: top, sizex: right - left, sizey: top - bottom,
  xref: "x", yref: "y", sizing: "stretch", layer: "below",
});

function openMap(traces, [left, bottom, right, top], more) {
  const axis = { showgrid: false, zeroline: false, ticksuffix: " m", tickfont: { size: 11 } };
  const layout = {
    xaxis: { ...axis, range: [left, right] },
    yaxis: { ...axis, range: [bottom, top], scaleanchor: "x" },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "top", bgcolor: "#20262ecc", font: { color: "#fff" } },
    margin: { l: 56, r: 0, t: 0, b: 24 },
    plot_bgcolor: "rgb(32,38,46)", paper_bgcolor: "rgba(0,0,0,0)", dragmode: "pan", hovermode: "closest",
    ...more,
  };
  const modeBarButtons = [["zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]];
  return Plotly.newPlot(map, traces, layout, { scrollZoom: true, responsive: true, displaylogo: false, modeBarButtons, doubleClick: "reset" });
}
