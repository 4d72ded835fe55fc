//! A formula and its value, built together. A viewer that does not calculate shows the value that
//! is saved beside it.

use std::ops::{Add, Div, Mul, Sub};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Sum,
    Product,
    Atom,
    Constant,
}

#[derive(Clone)]
pub(super) struct Term {
    text: String,
    pub value: f64,
    binding: Binding,
}

impl From<f64> for Term {
    fn from(value: f64) -> Self {
        Self {
            text: value.to_string(),
            value,
            binding: Binding::Constant,
        }
    }
}

impl From<u32> for Term {
    fn from(value: u32) -> Self {
        f64::from(value).into()
    }
}

impl From<crate::units::Money> for Term {
    fn from(amount: crate::units::Money) -> Self {
        amount.amount().into()
    }
}

impl From<&Term> for Term {
    fn from(term: &Term) -> Self {
        term.clone()
    }
}

impl Term {
    pub fn cell(address: String, value: f64) -> Self {
        Self {
            text: address,
            value,
            binding: Binding::Atom,
        }
    }

    /// Nothing for a plain number.
    pub fn formula(&self) -> Option<&str> {
        (self.binding != Binding::Constant).then_some(&self.text)
    }

    fn call(name: &str, arguments: &[&Self], value: f64) -> Self {
        let arguments: Vec<&str> = arguments
            .iter()
            .map(|argument| argument.text.as_str())
            .collect();
        Self::cell(format!("{name}({})", arguments.join(",")), value)
    }

    /// The cells lie side by side or one under another, with nothing else that is a number between
    /// them.
    pub fn sum(cells: &[Self]) -> Self {
        match cells {
            [] => 0.0.into(),
            [only] => only.clone(),
            [first, .., last] => {
                let end = last.text.rsplit('!').next().unwrap_or_default();
                Self::cell(
                    format!("SUM({}:{end})", first.text),
                    cells.iter().map(|cell| cell.value).sum(),
                )
            }
        }
    }

    pub fn pow(&self, exponent: &Self) -> Self {
        Self::call("POWER", &[self, exponent], self.value.powf(exponent.value))
    }

    pub fn cents(&self) -> Self {
        Self::call(
            "ROUND",
            &[self, &2.0.into()],
            (self.value * 100.0).round() / 100.0 + 0.0,
        )
    }

    /// What one unit at the end of each of `years` is worth today, at this rate.
    pub fn annuity(&self, years: &Self) -> Self {
        let rate = self.value;
        let value = if rate == 0.0 {
            years.value
        } else {
            (1.0 - (1.0 + rate).powf(-years.value)) / rate
        };
        Self::call("PV", &[self, years, &(-1.0).into()], value)
    }

    fn joined(self, sign: char, binding: Binding, other: Self, value: f64) -> Self {
        let enclosed = |term: Self, is_loose: bool| {
            if is_loose {
                format!("({})", term.text)
            } else {
                term.text
            }
        };
        let loose = [self.binding < binding, other.binding <= binding];
        Self {
            text: format!(
                "{}{sign}{}",
                enclosed(self, loose[0]),
                enclosed(other, loose[1])
            ),
            value,
            binding,
        }
    }
}

macro_rules! operator {
    ($name:ident, $method:ident, $sign:literal, $binding:ident) => {
        impl<T: Into<Term>> $name<T> for Term {
            type Output = Term;
            fn $method(self, other: T) -> Term {
                let other = other.into();
                let value = self.value.$method(other.value);
                self.joined($sign, Binding::$binding, other, value)
            }
        }

        impl<T: Into<Term>> $name<T> for &Term {
            type Output = Term;
            fn $method(self, other: T) -> Term {
                self.clone().$method(other)
            }
        }
    };
}

operator!(Add, add, '+', Sum);
operator!(Sub, sub, '-', Sum);
operator!(Mul, mul, '*', Product);
operator!(Div, div, '/', Product);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_keep_the_order_of_the_arithmetic() {
        let [a, b] = [("A1", 8.0), ("B1", 2.0)]
            .map(|(address, value)| Term::cell(address.to_owned(), value));
        let term = (&a - (&b + 1.0)) / (&b * &b) + &a * &b;
        assert_eq!(
            (term.formula(), term.value),
            (Some("(A1-(B1+1))/(B1*B1)+A1*B1"), 17.25)
        );
    }
}
