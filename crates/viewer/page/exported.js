import { start } from "./app.js";
import { embeddedSource } from "./core/embedded.js";

start(embeddedSource(JSON.parse(document.querySelector("#data")?.textContent ?? "")));
