// Shows the picture while the rest of the page is still loading. The styles hide it once Detect is there.

const LINKS = ["screen", "dataset", "image", "a", "b"];

const query = new URLSearchParams(location.search);
// This imports nothing, since each import would wait its turn behind Gradio's files.
const address = LINKS.some((name) => query.get(name)) ? location.search : localStorage.getItem("nadir-address");
const reply = await fetch(`/nadir/opening?${new URLSearchParams({ address: address ?? "" })}`).catch(() => null);
if (reply?.ok) {
  // Inserted before the body exists, the picture would precede it, where no style could hide it.
  while (!document.body) await new Promise((done) => setTimeout(done, 10));
  document.documentElement.insertAdjacentHTML("beforeend", await reply.text());
  const opening = document.querySelector("#opening");
  opening?.querySelector("image")?.addEventListener("load", () => opening.setAttribute("data-ready", "true"));
}

export {};
