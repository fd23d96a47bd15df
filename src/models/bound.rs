//! The exact one-sided 95% bound on an error rate (Clopper-Pearson).

const ALPHA: f64 = 0.05;

/// The chance of at most `wrong` errors in `total` trials at this `rate`.
fn at_most(wrong: usize, total: usize, rate: f64) -> f64 {
    // In logarithms, as the first term underflows for thousands of trials.
    let first = total as f64 * (-rate).ln_1p();
    let logs = (0..wrong).scan(first, |log, count| {
        *log += ((total - count) as f64 / (count + 1) as f64 * rate / (1.0 - rate)).ln();
        Some(*log)
    });
    first.exp() + logs.map(f64::exp).sum::<f64>()
}

/// The highest rate that `wrong` errors in `total` trials do not rule out.
pub fn upper(wrong: usize, total: usize) -> f64 {
    let halve = |(low, high): (f64, f64), _| {
        let middle = low.midpoint(high);
        if at_most(wrong, total, middle) > ALPHA { (middle, high) } else { (low, middle) }
    };
    (0..40).fold((0.0, 1.0), halve).1
}

/// How many more trials, all of them right, would bring the bound down to `target`.
pub fn shortfall(wrong: usize, total: usize, target: f64) -> usize {
    let is_enough = |more: usize| at_most(wrong, total + more, target) <= ALPHA;
    let (mut low, mut high) = (
        0,
        (0..40).map(|power| 1 << power).find(|&more| is_enough(more)).unwrap_or(usize::MAX / 2),
    );
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if is_enough(middle) { (low, middle) } else { (middle + 1, high) };
    }
    low
}
