const MAX_DRAWN = 1500;
const [slider, opacity] = ["frame", "opacity"].map((id) => document.getElementById(id));
const every = Math.ceil(data.frames.length / MAX_DRAWN);
const drawn = data.frames.map((_, row) => row).filter((row) => data.path[row] && row % every === 0);
const withOverlay = Object.keys(data.overlays).map(Number);

function circle(row) {
  const [[x, y], radius] = [data.path[row], data.frames[row][3][2]];
  return Array.from({ length: 25 }, (_, n) => [x + radius * Math.cos((n * Math.PI) / 12), y + radius * Math.sin((n * Math.PI) / 12)]);
}

function dots(status, color) {
  const rows = drawn.filter((row) => data.frames[row][2] === status);
  return { name: status, mode: "markers", marker: { color, size: 6 }, customdata: rows, hoverinfo: "none", ...axes(rows.map((row) => data.path[row])) };
}

function show(wanted) {
  const nearest = withOverlay.reduce((best, row) => (Math.abs(row - wanted) < Math.abs(best - wanted) ? row : best), Infinity);
  const row = data.path[wanted] && nearest !== Infinity ? nearest : wanted;
  const [source, frame, status, place, height, gap] = data.frames[row];
  const details = document.getElementById("details");
  details.replaceChildren();
  factsTable([
    ["Source", source], ["Frame", frame], ["Status", status], ["Longitude", place?.[0].toFixed(7)],
    ["Latitude", place?.[1].toFixed(7)], ["Error (m)", place?.[2]], ["Height (m)", height], ["From GPS (m)", gap?.toFixed(1)],
  ], details);
  const overlay = data.overlays[row] ? [{ ...picture(data.overlays[row]), opacity: Number(opacity.value) }] : [];
  slider.value = wanted;
  return Plotly.relayout(map, { images: [picture(data.backdrop), ...overlay] });
}

const quiet = { mode: "lines", hoverinfo: "skip" };
const traces = [
  { ...quiet, name: "error", line: { color: "#ffffff88", width: 1 }, ...lines(drawn.map(circle)) },
  { ...quiet, name: "GPS", line: { color: "#ff6e9c", width: 2 }, ...axes(data.gps) },
  { ...quiet, name: "path", line: { color: "#00e676", width: 1 }, ...axes(data.path) },
  dots("fix", "#00e676"),
  dots("estimate", "#ffab00"),
].filter((trace) => trace.x.some((x) => x !== null));
await openMap(traces, data.backdrop.extent, {});
map.on("plotly_click", ({ points }) => show(points[0].customdata));
slider.oninput = opacity.oninput = () => show(Number(slider.value));
await show(data.path.findIndex(Boolean));
if (document.getElementById("gaps")) {
  const layout = { margin: { l: 56, r: 0, t: 8, b: 40 }, xaxis: { title: { text: "frame" } }, yaxis: { title: { text: "metres apart" }, rangemode: "tozero" } };
  Plotly.newPlot("gaps", [{ y: data.frames.map((frame) => frame[5]), mode: "lines+markers", marker: { size: 3 } }], layout, { displayModeBar: false, responsive: true });
}
map.dataset.ready = "true";
