//! `[finance]`: the rates that turn hardware and its use into money.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Assumption, calendar};
use crate::diagnostic::{Result, optional, within};
use crate::units::{Money, Share, Time};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Finance {
    pub years: u32,
    /// A label only; nothing is converted.
    pub currency: String,
    /// For a kWh.
    pub electricity: Money,
    pub pue: f64,
    /// Shares of the price: a year, once, and at the end.
    pub maintenance: f64,
    pub network: f64,
    pub resale: f64,
    /// For a kW of peak power and a month.
    pub colocation: Money,
    /// A year, for a design with hardware on site.
    pub staff: Money,
    pub storage: Money,
    /// For a GPU on site and a year.
    pub licences: Money,
    /// A year, for a design that rents.
    pub cloud_storage: Money,
    pub cloud_egress: Money,
    pub cloud_discount: f64,
    /// Changes a year.
    pub cloud_price_trend: f64,
    pub hardware_price_trend: f64,
    pub discount_rate: f64,
    /// Kilograms of CO2e for a kWh.
    pub carbon: Option<f64>,
    pub lead_time_months: f64,
    /// The first day of the first year. Results of version 1 may lack it.
    #[serde(default)]
    start: Option<Day>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Day(Date);

impl TryFrom<String> for Day {
    type Error = jiff::Error;

    fn try_from(text: String) -> Result<Self, jiff::Error> {
        text.parse().map(Self)
    }
}

impl From<Day> for String {
    fn from(day: Day) -> Self {
        day.0.to_string()
    }
}

fn today() -> Date {
    let now = jiff::Timestamp::now();
    jiff::tz::TimeZone::UTC.to_datetime(now).date()
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Finance")]
pub(super) struct FinanceEntry {
    /// The years that are costed. By default 5.
    years: Option<u32>,
    /// A label; nothing is converted. By default "USD".
    currency: Option<String>,
    /// The first day of the first year. By default today.
    #[serde(deserialize_with = "crate::catalog::date")]
    #[schemars(with = "Option<String>")]
    start: Option<Date>,
    /// For a kWh. By default 0.12.
    #[serde(deserialize_with = "Money::price")]
    electricity: Option<Money>,
    /// Power with cooling, over power without. By default 1.5.
    pue: Option<f64>,
    /// A share of the price, a year. By default 0.12.
    maintenance: Option<Share>,
    /// A share of the price, once. By default 0.1.
    network: Option<Share>,
    /// The share of the price that comes back at the end.
    resale: Option<Share>,
    /// For a kW of peak power and a month. By default 150.
    #[serde(deserialize_with = "Money::price")]
    colocation: Option<Money>,
    /// A year, for a design with hardware on site.
    #[serde(deserialize_with = "Money::price")]
    staff: Option<Money>,
    /// A year, for a design with hardware on site.
    #[serde(deserialize_with = "Money::price")]
    storage: Money,
    /// For a GPU on site and a year.
    #[serde(deserialize_with = "Money::price")]
    licences: Money,
    /// A year, for a design that rents.
    #[serde(deserialize_with = "Money::price")]
    cloud_storage: Money,
    /// A year, for a design that rents.
    #[serde(deserialize_with = "Money::price")]
    cloud_egress: Money,
    /// Off every hourly price, unless a pool has its own `discount`.
    cloud_discount: Option<Share>,
    /// The change in hourly prices a year, such as -0.1.
    cloud_price_trend: f64,
    /// The change in purchase prices a year, for replacements and later purchases.
    hardware_price_trend: f64,
    /// The cost of capital, a year.
    discount_rate: Option<Share>,
    /// Kilograms of CO2e for a kWh.
    carbon: Option<f64>,
    /// From order to delivery. Bought and leased nodes run, and cost, from then.
    lead_time: Time,
}

const LENOVO: &str = "Lenovo Press LP2368, February 2026";

impl FinanceEntry {
    pub fn resolve(&self, assumptions: &mut Vec<Assumption>) -> Result<Finance> {
        let mut or = |given: Option<f64>, key: &str, default: f64, source: &str| {
            given.unwrap_or_else(|| {
                assumptions.push(Assumption::new(format!("finance.{key}"), default, source));
                default
            })
        };
        let money = |given: Option<Money>| given.map(Money::amount);
        let share = |given: Option<Share>| given.map(Share::get);
        let retail =
            "the low end of the 150 to 300 USD that buyers' guides gave for retail space in 2026";
        let guides = "the low end of the 10 to 15% that buyers' guides gave in 2026";
        Ok(Finance {
            years: within(
                "years",
                or(
                    self.years.map(f64::from),
                    "years",
                    Finance::USUAL_YEARS.into(),
                    LENOVO,
                ),
                1.0..=30.0,
            )? as u32,
            currency: self.currency.clone().unwrap_or_else(|| "USD".to_owned()),
            electricity: Money::new(or(money(self.electricity), "electricity", 0.12, LENOVO)),
            pue: within("pue", or(self.pue, "pue", 1.5, LENOVO), 1.0..=5.0)?,
            maintenance: or(share(self.maintenance), "maintenance", 0.12, LENOVO),
            network: or(share(self.network), "network", 0.1, guides),
            resale: or(share(self.resale), "resale", 0.0, LENOVO),
            colocation: Money::new(or(money(self.colocation), "colocation", 150.0, retail)),
            staff: Money::new(or(
                money(self.staff),
                "staff",
                0.0,
                "not counted unless given",
            )),
            storage: self.storage,
            licences: self.licences,
            cloud_storage: self.cloud_storage,
            cloud_egress: self.cloud_egress,
            cloud_discount: share(self.cloud_discount).unwrap_or(0.0),
            cloud_price_trend: within("cloud_price_trend", self.cloud_price_trend, -0.9..=1.0)?,
            hardware_price_trend: within(
                "hardware_price_trend",
                self.hardware_price_trend,
                -0.9..=1.0,
            )?,
            discount_rate: or(
                share(self.discount_rate),
                "discount_rate",
                0.0,
                "no cost of capital unless given",
            ),
            carbon: optional("carbon", self.carbon, 0.0..=5.0)?,
            lead_time_months: within("lead_time", self.lead_time, Time::ZERO..=Time::YEAR * 5)?
                .hours()
                / 730.0,
            start: Some(Day(self.start.unwrap_or_else(today))),
        })
    }
}

impl Finance {
    pub const USUAL_YEARS: u32 = 5;

    /// From the first day of the plan.
    pub fn years_until(&self, day: Date) -> f64 {
        calendar::years_between(self.first_day(), day)
    }

    /// None in results that do not say when their plan began.
    pub fn day_after(&self, years: f64) -> Option<Date> {
        Some(calendar::day_after(self.start?.0, years))
    }

    /// The day on which a month of the plan, counted from 1, begins.
    pub fn start_of_month(&self, month: u32) -> Date {
        let months_past = jiff::Span::new().months(month.saturating_sub(1));
        self.first_day().saturating_add(months_past)
    }

    pub fn first_day(&self) -> Date {
        self.start.map_or_else(today, |day| day.0)
    }

    pub fn lead_time_years(&self) -> f64 {
        self.lead_time_months / 12.0
    }

    /// What one unit of money at the end of `year` is worth today.
    pub fn discount(&self, year: f64) -> f64 {
        (1.0 + self.discount_rate).powf(-year)
    }

    /// What one unit of money at the end of each of `years` is worth today. A part of a year counts
    /// in part.
    pub fn annuity(&self, years: f64) -> f64 {
        if self.discount_rate == 0.0 {
            years
        } else {
            (1.0 - self.discount(years)) / self.discount_rate
        }
    }
}
