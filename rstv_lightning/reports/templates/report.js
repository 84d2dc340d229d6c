function drawCurve() {
  const { times, errors } = data.curves[byId("clip").selectedIndex];
  const canvas = byId("curve"), pen = canvas.getContext("2d");
  const top = 1.1 * Math.max(1, ...errors), first = times[0], span = times.at(-1) - first || 1;
  const at = (time, error) => [50 + (time - first) / span * (canvas.width - 80), 10 + (1 - error / top) * (canvas.height - 40)];
  pen.clearRect(0, 0, canvas.width, canvas.height);
  Object.assign(pen, { font: "13px sans-serif", fillStyle: "#566074" });
  for (let step = 0; step <= 4; step++) {
    const error = top * step / 4, time = first + span * step / 4;
    line(pen, at(first, error), at(first + span, error), "#dde2ea", 1);
    pen.fillText(error.toFixed(0), 10, at(first, error)[1] + 4);
    pen.fillText(time.toFixed(2) + " s", at(time, 0)[0] - 18, canvas.height - 8);
  }
  errors.forEach((error, row) => {
    const last = errors[row - 1] == null ? row : row - 1;
    if (error !== null) line(pen, at(times[last], errors[last]), at(times[row], error), "#3c7fd9", 2);
  });
}

const stage = turnable(byId("pose"), drawPose);
let started = null;
const { times, predicted, truth } = data.playback;
const reach = [predicted, truth].flat(2).reduce((most, point) => Math.max(most, Math.hypot(...point)), 1);

function drawPose() {
  const row = byId("frame").valueAsNumber;
  const floor = Math.min(...predicted[row].map(point => point[1]));
  const { pen, seen } = stage.clear([0, 0, 0], floor, reach);
  drawBones(pen, truth[row], seen, () => data.label, 2);
  drawBones(pen, predicted[row], seen, joint => data.colours[joint], 4);
  byId("clock").textContent = times[row].toFixed(2) + " s";
}

function advance() {
  if (started === null) return;
  const time = (performance.now() - started) / 1000 % (times.at(-1) + 0.02);
  byId("frame").value = times.findLastIndex(own => own <= time);
  drawPose();
  requestAnimationFrame(advance);
}

byId("frame").max = times.length - 1;
byId("frame").oninput = drawPose;
byId("play").onclick = () => {
  started = started === null ? performance.now() - 1000 * times[byId("frame").valueAsNumber] : null;
  byId("play").textContent = started === null ? "Play" : "Pause";
  advance();
};
drawPose();
if (data.curves.length) {
  for (const { name } of data.curves) byId("clip").add(new Option(name));
  byId("clip").onchange = drawCurve;
  drawCurve();
}
