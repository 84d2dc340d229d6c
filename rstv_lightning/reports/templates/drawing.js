const byId = id => document.getElementById(id);

function line(pen, from, to, colour, width) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineCap: "round" });
  pen.beginPath();
  pen.moveTo(...from);
  pen.lineTo(...to);
  pen.stroke();
}

// `seen` takes a joint to the canvas. A missing joint's values are null.
function drawBones(pen, pose, seen, colourOf, width) {
  for (const [parent, child] of data.bones) {
    if (pose[parent][0] === null || pose[child][0] === null) continue;
    line(pen, seen(pose[parent]), seen(pose[child]), `rgb(${colourOf(child)})`, width);
  }
}

// An orthographic view of a world with y up, which is turned by dragging or with the arrow keys.
function turnable(canvas, redraw) {
  const view = { turn: 0.6, tilt: 0.25 };
  const move = (across, down) => {
    view.turn += across / 120;
    view.tilt = Math.max(-1.5, Math.min(1.5, view.tilt + down / 120));
    redraw();
  };
  canvas.tabIndex = 0;
  canvas.onpointermove = event => { if (event.buttons) move(event.movementX, event.movementY); };
  canvas.onkeydown = event => {
    const way = { ArrowLeft: [-15, 0], ArrowRight: [15, 0], ArrowUp: [0, -15], ArrowDown: [0, 15] }[event.key];
    if (way) move(...way);
    return !way;
  };

  // Shows all within `reach` of the `middle`, over a grid that stays where it is in the world.
  view.clear = (middle, floor, reach) => {
    const pen = canvas.getContext("2d"), zoom = 0.44 * canvas.height / reach, cell = reach / 4;
    const seen = point => {
      const [x, y, z] = point.map((value, axis) => value - middle[axis]);
      const across = x * Math.cos(view.turn) + z * Math.sin(view.turn);
      const near = z * Math.cos(view.turn) - x * Math.sin(view.turn);
      const up = y * Math.cos(view.tilt) - near * Math.sin(view.tilt);
      return [canvas.width / 2 + zoom * across, canvas.height / 2 - zoom * up];
    };
    pen.clearRect(0, 0, canvas.width, canvas.height);
    const x = cell * Math.round(middle[0] / cell), z = cell * Math.round(middle[2] / cell);
    for (let step = -2; step <= 2; step++) {
      line(pen, seen([x + step * cell, floor, z - 2 * cell]), seen([x + step * cell, floor, z + 2 * cell]), "#464a56", 1);
      line(pen, seen([x - 2 * cell, floor, z + step * cell]), seen([x + 2 * cell, floor, z + step * cell]), "#464a56", 1);
    }
    return { pen, seen };
  };
  return view;
}
