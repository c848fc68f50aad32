/** @import { Source } from "./types.js" */
import { toSearch } from "./store.js";

/**
 * Asks the executable that served this page.
 * @type {Source}
 */
export async function askServer(question, parameters) {
  const response = await fetch(`api/${question}?${toSearch(parameters)}`).catch(() => {
    throw new Error("tracesift no longer answers. Run “tracesift view” again and open its new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
