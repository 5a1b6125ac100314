// All that the page knows of a kind of answer. Each kind's `widget.js` replaces some of these.

export const widget = {
  /** What the project's rows are called, and what stands before one question's id. */
  rowsName: "Rows",
  idName: "Row",
  /** A value in words, given also the card that it answers. It may be any JSON but null, which is a skip. */
  describe: (value) => JSON.stringify(value),
  /** `layout(fields, card)` gives a card's body. `fields(side)` sets out one side's, or with null the rest. */
  layout: (fields) => [fields(null)],
  /**
   * The way to answer, which calls `choose(value)`. It has `elements`, `press(key)` and `keys`, which
   * says what each key answers. It may have `show(card)`. One that is typed into has `input`, and
   * may claim some punctuation in `marks`. A value that takes time to make is given as a promise,
   * and then answers only the row that was on show at the call.
   */
  picker: null,
};

export async function loadWidget(task) {
  if (!widget.picker) Object.assign(widget, await import(`./tasks/${task}/widget.js`));
}
