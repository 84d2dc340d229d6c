const { times } = data;
const video = byId("video"), over = byId("over"), frame = byId("frame");
const stage = turnable(byId("pose"), draw);
const figures = [...document.querySelectorAll("figure.live")];
const duration = times.at(-1) - times[0] || 1;
const colourOf = joint => data.colours[joint];
const INSIDE = 0.001;  // seconds: a frame's own time, once rounded, may still show the frame before

const rowAt = seconds => Math.max(0, times.findLastIndex(time => time - times[0] <= seconds + INSIDE));

function draw() {
  const row = frame.valueAsNumber, pose = data.joints[row], zoom = over.width / data.size[0];
  const pen = over.getContext("2d");
  pen.clearRect(0, 0, over.width, over.height);
  if (byId("skeleton").checked) drawBones(pen, data.pixels[row], pixel => pixel.map(x => zoom * (x + 0.5)), colourOf, 4);

  const floor = Math.min(...pose.map(point => point[1]));
  const scene = stage.clear(pose[data.root], floor, data.reach);
  drawBones(scene.pen, pose, scene.seen, colourOf, 5);

  const place = 100 * (times[row] - times[0]) / duration + "%";
  figures.forEach((figure, index) => {
    for (const end of ["x1", "x2"]) figure.querySelector(".playhead").setAttribute(end, place);
    figure.querySelectorAll("output").forEach((output, side) => {
      const angle = data.angles[index][side][row];
      output.textContent = angle === null ? "–" : angle + "°";
    });
  });
  byId("clock").textContent = times[row].toFixed(2) + " s";
}

function goTo(row) {
  frame.value = row;
  video.currentTime = times[row] - times[0] + INSIDE;
  draw();
}

function follow() {
  if (video.paused) return;
  frame.value = rowAt(video.currentTime);
  draw();
  requestAnimationFrame(follow);
}

[over.width, over.height] = data.size.map(side => Math.round(1000 * side / Math.max(...data.size)));
frame.max = times.length - 1;
frame.oninput = () => goTo(frame.valueAsNumber);
byId("skeleton").onchange = draw;
byId("speed").onchange = () => { video.playbackRate = byId("speed").value; };
byId("play").onclick = () => video.paused ? video.play() : video.pause();
video.onplay = () => { byId("play").textContent = "Pause"; follow(); };
video.onpause = () => { byId("play").textContent = "Play"; goTo(frame.valueAsNumber); };
for (const chart of figures.map(figure => figure.querySelector(".chart"))) {
  chart.onpointerdown = chart.onpointermove = event => {
    const box = chart.getBoundingClientRect();
    if (event.buttons) goTo(rowAt(duration * (event.clientX - box.left) / box.width));
  };
}
goTo(Math.max(0, data.joints.findIndex(pose => pose[data.root][0] !== null)));
