//! Shares a list of jobs among threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

/// Maps items in order. If the list `is_large`, each thread of rayon's pool makes a `state` and takes the next item
/// whenever it is free.
pub fn map<I: Sync, S, T: Send>(
    items: &[I],
    is_large: bool,
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &I) -> T + Sync,
) -> Vec<T> {
    if !is_large || rayon::current_num_threads() == 1 {
        let mut state = state();
        return items.iter().map(|item| work(&mut state, item)).collect();
    }
    let next = AtomicUsize::new(0);
    let thread = |_| {
        let mut state = state();
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&index| index < items.len());
        taken.map(|index| (index, work(&mut state, &items[index]))).collect::<Vec<_>>()
    };
    let shares: Vec<_> = (0..rayon::current_num_threads()).into_par_iter().with_max_len(1).map(thread).collect();
    let mut results: Vec<_> = items.iter().map(|_| None).collect();
    shares.into_iter().flatten().for_each(|(index, result)| results[index] = Some(result));
    results.into_iter().flatten().collect()
}
