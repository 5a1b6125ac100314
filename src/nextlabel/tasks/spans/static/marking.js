// A text, its marks and what is selected in it. Places count UTF-16 units.

const UNSPACED = ["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar"]
  .map((script) => String.raw`\p{Script=${script}}`)
  .join("");
const ATTACHED = String.raw`\p{M}\p{Emoji_Modifier}\u{e0020}-\u{e007f}\u{200c}`;
const LETTERS = String.raw`(?:(?![${UNSPACED}])[\p{L}\p{N}_][${ATTACHED}\u{200d}]*)+`;
const OTHER = String.raw`\p{Regional_Indicator}{2}|\P{White_Space}[${ATTACHED}]*(?:\u{200d}\P{White_Space}[${ATTACHED}]*)*`;
/** The same words as the model's, in `features/words.py`. */
const WORD = new RegExp(`${LETTERS}|${OTHER}`, "gu");
const UNSEEN = /^[\s\p{Cc}]*$/u;

const overlaps = (one, other) => one.start < other.end && other.start < one.end;
const stretch = (start, text) => (UNSEEN.test(text) ? [] : { start, end: start + text.length });
export const wordsOf = (text) => [...text.matchAll(WORD)].flatMap((found) => stretch(found.index, found[0]));
const charactersOf = (text) => [...new Intl.Segmenter().segment(text)].flatMap((one) => stretch(one.index, one.segment));

export class Marking {
  #words;
  #characters;
  /** The place of each code point, and of the text's end. */
  #places = [0];
  /** Where the selection began, and the end of it that moves. */
  anchor = 0;
  #head = null;
  selection = null;

  constructor(text, value) {
    this.text = text;
    for (const character of text) this.#places.push(this.#places.at(-1) + character.length);
    const marks = value.map(([start, end, key]) => ({ start: this.#places[start], end: this.#places[end], key }));
    this.marks = marks.filter(({ end }) => end !== undefined);
  }

  /** In code points, as the server has it. */
  get value() {
    let at = 0;
    const point = (place) => (at = this.#places.indexOf(place, at));
    return this.marks.map(({ start, end, key }) => [point(start), point(end), key]);
  }

  get selectedText() {
    return this.selection ? this.text.slice(this.selection.start, this.selection.end) : "";
  }

  get selectedMark() {
    return this.marks.find(({ start, end }) => start === this.selection?.start && end === this.selection?.end);
  }

  #units(fine) {
    return fine ? (this.#characters ??= charactersOf(this.text)) : (this.#words ??= wordsOf(this.text));
  }

  /** The words, or with `fine` the characters, from one place to another. */
  select(from, to, fine) {
    const reach = { start: Math.min(from, to), end: Math.max(from, to) + 1 };
    const [first, last] = ["find", "findLast"].map((find) => this.#units(fine)[find]((unit) => overlaps(unit, reach)));
    [this.anchor, this.#head] = [from, to];
    this.selection = first ? { start: first.start, end: last.end } : null;
  }

  /** The mark at a place, or else the word. */
  selectAt(place) {
    const mark = this.marks.find(({ start, end }) => start <= place && place < end);
    if (!mark) return this.select(place, place, false);
    [this.anchor, this.#head, this.selection] = [mark.start, mark.end - 1, { start: mark.start, end: mark.end }];
  }

  unselect() {
    this.selection = null;
  }

  /** To the next unit or the one before, keeping the selection's other end if `extend`. */
  step(by, extend, fine) {
    const [units, head] = [this.#units(fine), this.#head];
    const next = by > 0 ? units.find(({ start }) => start > (head ?? -1)) : units.findLast(({ end }) => end <= (head ?? Infinity));
    const place = next?.start ?? head;
    if (place !== null) this.select(extend && this.selection ? this.anchor : place, place, fine);
  }

  /** To the next mark or the one before, and round again. */
  jump(by) {
    const [marks, head] = [this.marks, this.#head];
    const next = by > 0 ? marks.find(({ start }) => start > (head ?? -1)) : marks.findLast(({ end }) => end <= (head ?? Infinity));
    this.selectAt((next ?? marks.at(by > 0 ? 0 : -1)).start);
  }

  /** The selection takes the place of any marks that it touches. */
  mark(key) {
    const added = { ...this.selection, key };
    this.unmark();
    this.marks = [...this.marks, added].sort((one, other) => one.start - other.start);
  }

  unmark() {
    if (!this.selection) return;
    this.marks = this.marks.filter((mark) => !overlaps(mark, this.selection));
    [this.#head, this.selection] = [this.selection.end - 1, null];
  }
}
