// Plays the frames of a saved episode, which the page holds as templates.

const frames = document.querySelectorAll("template");
const [play, step, moment] = ["play", "step", "moment"].map((id) => document.getElementById(id));
let timer = null;

function show() {
  moment.replaceChildren(frames[step.value].content.cloneNode(true));
}

function setPlaying(playing) {
  clearInterval(timer);
  timer = playing ? setInterval(advance, 100) : null;
  play.textContent = playing ? "Pause" : "Play";
}

function advance() {
  step.value = (Number(step.value) + 1) % frames.length;
  show();
  if (step.value === step.max) setPlaying(false);
}

play.addEventListener("click", () => setPlaying(timer === null));
step.addEventListener("input", show);
show();
