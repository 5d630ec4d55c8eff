// What rejecting proposals adds to an image's edit.

/**
 * Give the edit's fields with these proposals rejected.
 *
 * Only those made for one of the user's classes are taught as background. Another model's "car"
 * may be wrong because it is on a boat that has no label yet.
 * @param {{ dismissed: number[][], negatives?: number[][] }} edit
 * @param {{ box: number[], class?: string }[]} proposals
 */
export function withRejected({ dismissed, negatives = [] }, proposals) {
  const own = proposals.filter((proposal) => proposal.class);
  return {
    dismissed: [...dismissed, ...proposals.map(({ box }) => box)],
    negatives: [...negatives, ...own.map(({ box }) => box)],
  };
}
