import { start } from "./app.js";
import { askServer } from "./core/server.js";

start(askServer);
