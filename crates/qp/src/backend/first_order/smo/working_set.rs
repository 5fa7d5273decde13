//! Chooses the variables to optimise next.

use crate::backend::first_order::iterate::{Extremes, Iterate, largest_violation};

/// About `size` active variables, ordered by group and then by index.
///
/// Some are `kept` from the last round, without which successive rounds undo each other's
/// work. The rest are the worst violators, half that should rise and half that should fall.
pub(super) fn choose(
    point: &Iterate,
    extremes: &[Extremes],
    kept: &[usize],
    size: usize,
) -> Vec<usize> {
    let mut set = if point.active.len() <= size {
        point.active.clone()
    } else {
        let worst = largest_violation(extremes);
        let mut taken = vec![false; point.form.len()];
        // The worst pair is always present, so that a round cannot fail to make progress.
        let pair = extremes.iter().find(|group| group.violation() == worst);
        let pair = pair.into_iter().flat_map(|group| [group.rising.1, group.falling.1]);
        let mut set = Vec::with_capacity(size);
        let mut take = |set: &mut Vec<usize>, i: usize| {
            if set.len() < size && !std::mem::replace(&mut taken[i], true) {
                set.push(i);
            }
        };
        pair.chain(kept.iter().copied()).for_each(|i| take(&mut set, i));
        let [rising, falling] = violators(point, extremes, size, 0);
        for rank in 0..size {
            for side in [&rising, &falling] {
                side.get(rank).into_iter().for_each(|&i| take(&mut set, i));
            }
        }
        set
    };
    set.sort_unstable_by_key(|&i| (point.form.group[i], i));
    set
}

/// For rising and for falling: the `count` worst violators, worst first, and then up to so many of the `others`,
/// evenly spaced.
pub(super) fn violators(
    point: &Iterate,
    extremes: &[Extremes],
    count: usize,
    others: usize,
) -> [Vec<usize>; 2] {
    // A key holds the violation above the complement of the index, so that integer comparisons rank them.
    let scale = largest_violation(extremes).recip();
    let mut keys = [vec![0; point.active.len() + 1], vec![0; point.active.len() + 1]];
    let mut lengths = [0, 0];
    for &i in &point.active {
        for (side, violation) in point.violations(i, extremes).into_iter().enumerate() {
            let bits = ((violation * scale) as f32).to_bits();
            keys[side][lengths[side]] = u64::from(bits) << 32 | u64::from(!(i as u32));
            lengths[side] += usize::from(violation > 0.0);
        }
    }
    [0, 1].map(|side| {
        let keys = &mut keys[side][..lengths[side]];
        if keys.len() > count {
            keys.select_nth_unstable_by(count, |a, b| b.cmp(a));
        }
        let (worst, rest) = keys.split_at_mut(count.min(lengths[side]));
        worst.sort_unstable_by(|a, b| b.cmp(a));
        let others = others.min(rest.len());
        let sample = (0..others).map(|k| &rest[k * rest.len() / others]);
        worst.iter().chain(sample).map(|key| !key as u32 as usize).collect()
    })
}
