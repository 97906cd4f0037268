const colours = new Map(data.colours);
const CROP_WIDTH_PX = 104, CROP_HEIGHT_PX = 64;

// A sheet's address is long, so all of its crops share one class.
const styles = element("style", null, document.head).sheet;
const styled = new Set();

function crop(kind, index, zoom) {
  const columns = data.sheetColumns, name = `${kind}-${Math.floor(index / columns ** 2)}`;
  const [width, height] = [CROP_WIDTH_PX * zoom, CROP_HEIGHT_PX * zoom];
  const made = element("div", null);
  made.className = "crop";
  Object.assign(made.style, { width: `${width}px`, height: `${height}px` });
  if (index === null || !data.sheets[name]) return made;
  if (!styled.has(name)) styles.insertRule(`.${name} { background-image: url(${data.sheets[name]}) }`);
  styled.add(name);
  made.classList.add(name);
  const [column, row] = [index % columns, Math.floor(index / columns) % columns];
  made.style.backgroundSize = `${columns * width}px auto`;
  made.style.backgroundPosition = `${-column * width}px ${-row * height}px`;
  return made;
}

const vehicles = (data.map?.vehicles.rows ?? []).map((row, index) => ({
  facts: Object.fromEntries(data.map.vehicles.keys.map((key, column) => [key, row[column]])),
  xy: data.map.vehicles.xy[index],
}));

function vehicleCrop({ facts }, zoom) {
  return crop("vehicles", facts.score === null ? null : facts.id - 1, zoom);
}
