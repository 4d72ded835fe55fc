//! How sure a mean is.

/// A 95% interval for the mean of seeds or draws, by Student's t. None for one value.
pub(super) fn interval(values: &[f64]) -> Option<[f64; 2]> {
    const T: [f64; 10] = [
        12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228,
    ];
    let freedom = values.len().checked_sub(1).filter(|freedom| *freedom > 0)?;
    let t = T
        .get(freedom - 1)
        .copied()
        .unwrap_or(1.96 + 2.65 / freedom as f64);
    let count = values.len() as f64;
    // Taken about the first value, so that equal values give exactly that value.
    let mean = values[0] + values.iter().map(|value| value - values[0]).sum::<f64>() / count;
    let variance = values
        .iter()
        .map(|value| (value - mean).powi(2))
        .sum::<f64>()
        / freedom as f64;
    let half = t * (variance / count).sqrt();
    Some([mean - half, mean + half])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interval_is_students() {
        // The deviation of 1 to 5 is 1.5811, and t for four degrees of freedom is 2.776.
        let [low, high] = interval(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert!((low - 1.0371).abs() < 1e-3 && (high - 4.9629).abs() < 1e-3);
        assert_eq!(
            (interval(&[0.95; 5]), interval(&[0.95])),
            (Some([0.95; 2]), None)
        );
    }
}
