const byId = id => document.getElementById(id);

function line(pen, from, to, colour, width) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineCap: "round" });
  pen.beginPath();
  pen.moveTo(...from);
  pen.lineTo(...to);
  pen.stroke();
}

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

const view = { turn: 0.6, tilt: 0.25, started: null };
const { times, predicted, truth } = data.playback;
const reach = [predicted, truth].flat(2).reduce((most, point) => Math.max(most, Math.hypot(...point)), 1);

function drawPose() {
  const canvas = byId("pose"), pen = canvas.getContext("2d"), row = byId("frame").valueAsNumber;
  const zoom = 0.44 * canvas.height / reach;
  const seen = ([x, y, z]) => {
    const across = x * Math.cos(view.turn) + z * Math.sin(view.turn), near = z * Math.cos(view.turn) - x * Math.sin(view.turn);
    return [canvas.width / 2 + zoom * across, canvas.height / 2 - zoom * (y * Math.cos(view.tilt) - near * Math.sin(view.tilt))];
  };
  pen.clearRect(0, 0, canvas.width, canvas.height);
  const floor = Math.min(...predicted[row].map(point => point[1])), half = reach / 2;
  for (let step = -2; step <= 2; step++) {
    line(pen, seen([step * half / 2, floor, -half]), seen([step * half / 2, floor, half]), "#464a56", 1);
    line(pen, seen([-half, floor, step * half / 2]), seen([half, floor, step * half / 2]), "#464a56", 1);
  }
  for (const [pose, width] of [[truth[row], 2], [predicted[row], 4]]) {
    for (const [parent, child] of data.bones) {
      const colour = pose === truth[row] ? data.label : data.colours[child];
      if (pose[parent][0] !== null && pose[child][0] !== null) line(pen, seen(pose[parent]), seen(pose[child]), `rgb(${colour})`, width);
    }
  }
  byId("clock").textContent = times[row].toFixed(2) + " s";
}

function advance() {
  if (view.started === null) return;
  const time = (performance.now() - view.started) / 1000 % (times.at(-1) + 0.02);
  byId("frame").value = times.findLastIndex(own => own <= time);
  drawPose();
  requestAnimationFrame(advance);
}

byId("frame").max = times.length - 1;
byId("frame").oninput = drawPose;
byId("play").onclick = () => {
  view.started = view.started === null ? performance.now() - 1000 * times[byId("frame").valueAsNumber] : null;
  byId("play").textContent = view.started === null ? "Play" : "Pause";
  advance();
};
byId("pose").onpointermove = event => {
  if (!event.buttons) return;
  view.turn += event.movementX / 120;
  view.tilt = Math.max(-1.5, Math.min(1.5, view.tilt + event.movementY / 120));
  drawPose();
};
drawPose();
if (data.curves.length) {
  for (const { name } of data.curves) byId("clip").add(new Option(name));
  byId("clip").onchange = drawCurve;
  drawCurve();
}
