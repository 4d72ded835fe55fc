//! The other ways to get the work done, each set against one design.

use super::words::{count, priced, whole_percent};
use crate::ledger::{Comparison, Ledger};
use crate::results::{DesignResult, Renting, Results, Return};
use crate::study::Minimize;
use crate::units::Money;

pub(super) struct Rival<'a> {
    pub name: String,
    pub versus: Return,
    /// With only what can be saved on it.
    pub ledger: Ledger,
    /// None for a design of the study's own.
    pub offer: Option<&'a Renting>,
}

impl<'a> Rival<'a> {
    fn new(name: String, other: &Ledger, results: &Results, design: &DesignResult) -> Self {
        let comparison = Comparison::new(&design.cost.ledger, other, results.awaited_delivery());
        Self {
            versus: Return::new(&name, true, other, &comparison, &results.finance),
            name,
            ledger: comparison.other,
            offer: None,
        }
    }

    pub fn is_cheaper(&self) -> bool {
        self.versus.saving < Money::ZERO && !self.versus.saving.rounds_to_zero()
    }

    /// Such as "It saves USD 9,000 over 5 years against today's design."
    pub fn compared(&self, results: &Results) -> String {
        let Self { name, versus, .. } = self;
        let years = count(results.finance.years, "year");
        let amount = priced(&results.finance, versus.saving.abs());
        let mut text = if versus.saving.rounds_to_zero() {
            format!("It costs the same as {name}.")
        } else if self.is_cheaper() {
            format!("It costs {amount} more over {years} than {name}.")
        } else {
            let payback = versus
                .payback_month()
                .map(|month| format!(", and breaks even in month {month}"));
            let rate = versus
                .rate_of_return
                .map(|rate| format!(" The rate of return is {} a year.", whole_percent(rate)));
            let [payback, rate] = [payback, rate].map(Option::unwrap_or_default);
            format!("It saves {amount} over {years} against {name}{payback}.{rate}")
        };
        if versus.until_delivery > Money::ZERO && !versus.until_delivery.rounds_to_zero() {
            let meanwhile = priced(&results.finance, versus.until_delivery);
            text += &format!(" That allows {meanwhile} for doing the same until delivery.");
        }
        text
    }
}

pub(super) fn is_rented(design: &DesignResult) -> bool {
    design
        .pools
        .iter()
        .all(|pool| pool.count == 0 || !pool.supply.is_on_site())
}

pub(super) fn orders_nodes(design: &DesignResult) -> bool {
    design
        .pools
        .iter()
        .any(|pool| pool.count > 0 && pool.supply.is_ordered())
}

fn rents_instead(design: &DesignResult) -> bool {
    let rents = design
        .pools
        .iter()
        .any(|pool| pool.count > 0 && !pool.supply.is_on_site());
    rents && !orders_nodes(design)
}

fn best_other<'a>(
    results: &'a Results,
    design: &DesignResult,
    is_such: fn(&DesignResult) -> bool,
) -> Option<&'a DesignResult> {
    let others = results
        .designs
        .iter()
        .filter(|other| other.name != design.name);
    others
        .filter(|other| other.passes() && is_such(other))
        .min_by(|a, b| a.by_cost(b))
}

/// The ways of renting in place of buying that keep the SLAs, cheapest first.
pub(super) fn rentals<'a>(results: &'a Results, design: &DesignResult) -> Vec<Rival<'a>> {
    // A cheaper design may be a slower one, which such a study does not want.
    if results.minimize != Minimize::Cost {
        return Vec::new();
    }
    let offers = results.case.iter().flat_map(|case| &case.renting);
    let mut all = Vec::new();
    for offer in offers.clone().filter(|offer| offer.meets_sla) {
        let resized = if offer.is_resized {
            ", resized as terms renew"
        } else {
            ""
        };
        let name = format!("renting {} ({}{resized})", offer.node, offer.supply);
        all.push(Rival {
            versus: offer.versus.clone(),
            offer: Some(offer),
            ..Rival::new(name, &offer.ledger, results, design)
        });
    }
    let is_offered = |other: &DesignResult| {
        offers
            .clone()
            .any(|offer| offer.design.as_ref() == Some(&other.name))
    };
    if let Some(other) =
        best_other(results, design, rents_instead).filter(|other| !is_offered(other))
    {
        all.push(Rival::new(
            results.label(&other.name),
            &other.cost.ledger,
            results,
            design,
        ));
    }
    all.sort_by(|a, b| a.versus.saving.total_cmp(&b.versus.saving));
    all
}

/// The cheapest design that buys, for one that rents instead.
pub(super) fn purchase<'a>(results: &Results, design: &DesignResult) -> Option<Rival<'a>> {
    let other = best_other(results, design, orders_nodes).filter(|_| rents_instead(design))?;
    Some(Rival::new(
        results.label(&other.name),
        &other.cost.ledger,
        results,
        design,
    ))
}

pub(super) fn today<'a>(results: &Results, design: &DesignResult) -> Option<Rival<'a>> {
    let today = results
        .baseline()
        .filter(|today| today.name != design.name && today.obstacle.is_none())?;
    let name = match today.meets_sla {
        true => "today's design",
        false => "today's design, which misses the service levels",
    };
    Some(Rival::new(
        name.to_owned(),
        &today.cost.ledger,
        results,
        design,
    ))
}

/// A sentence for each way of doing the work that costs less than the recommendation, or waits less.
pub(super) fn cheaper(results: &Results) -> Vec<String> {
    let mut sentences = cheaper_than_buying(results);
    if let Some((case, best)) = results.case.as_ref().zip(results.best()) {
        sentences.extend(super::case::cheaper_roles(case, best));
    }
    sentences.extend(super::case::spend::worse_than_today(results));
    sentences.extend(super::case::best_policy(results));
    sentences
}

fn cheaper_than_buying(results: &Results) -> Vec<String> {
    let Some(best) = results.best().filter(|best| orders_nodes(best)) else {
        return Vec::new();
    };
    let finance = &results.finance;
    let years = count(finance.years, "year");
    let mut sentences = Vec::new();
    if let Some(rental) = rentals(results, best)
        .first()
        .filter(|rental| rental.is_cheaper())
    {
        let less = priced(finance, -rental.versus.saving);
        let name = &rental.name;
        let mut sentence = format!("Renting is cheaper: {name} costs {less} less over {years}.");
        let schedule = results
            .case
            .as_ref()
            .and_then(|case| case.schedule.as_ref());
        let staging_saves =
            schedule.map_or(Money::ZERO, |schedule| schedule.all_now - schedule.staged);
        if staging_saves > -rental.versus.saving {
            sentence += &format!(
                " Buying in stages saves more still: {}.",
                priced(finance, staging_saves)
            );
        }
        sentences.push(sentence);
    }
    let api = results
        .case
        .as_ref()
        .and_then(|case| case.api_total.as_ref());
    if let Some(api) = api.filter(|api| api.covers_all_work && api.total < best.cost.total) {
        let less = priced(finance, best.cost.total - api.total);
        sentences.push(format!(
            "A per-token API is cheaper: it costs {less} less over {years}. Its latency is not simulated."
        ));
    }
    sentences
}
