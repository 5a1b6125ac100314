// Find rows by their words, or by likeness to one.

import { $, onSubmit } from "./dom.js";
import { listing } from "./listing.js";

let like = null;
const words = () => $("search-words").value.trim();
const load = listing("search", "search", () => ({
  words: words(),
  like: like?.row,
  unlabelled: $("search-unlabelled").checked,
}));

function run() {
  $("search-like").hidden = !like;
  $("search-like").textContent = like && `Like row ${like.id} ✕`;
  return like || words() ? load() : $("search-results").replaceChildren();
}

onSubmit("search-form", run);
$("search-unlabelled").addEventListener("change", run);
$("search-like").addEventListener("click", () => {
  like = null;
  search.enter();
});

export const search = {
  enter(example) {
    if (example) [like, $("search-words").value] = [example, ""];
    $("search-words").focus();
    $("search-words").select();
    run();
  },
};
