// Counting in finished regions, and putting counts into words.

/**
 * The things that belong to any of some regions, which their centres decide.
 * @template {{ box: number[] }} Thing
 * @param {Thing[]} things
 * @param {number[][]} regions
 */
export function centredIn(things, regions) {
  return things.filter(({ box }) => {
    const x = (box[0] + box[2]) / 2;
    const y = (box[1] + box[3]) / 2;
    return regions.some(([left, top, right, bottom]) => x >= left && x < right && y >= top && y < bottom);
  });
}

/**
 * @param {number[]} a
 * @param {number[]} b
 */
export function sameBox(a, b) {
  return a.every((side, i) => side === b[i]);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {{ objects: number, found: number, false: number }} check */
export function checkInWords(check) {
  const found = check.objects ? `found ${check.found} of its ${counted(check.objects, "object")}` : "had nothing to find there";
  return `Before it learned the newest region, the model ${found}, with ${counted(check.false, "false proposal")}.`;
}
