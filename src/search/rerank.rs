//! A decision model's view of search results: their order, and whether they answer the query.

use serde_json::{Map, Value, json};

use super::find::{Hit, Response};
use crate::models::policy::{Mode, Use};
use crate::models::question::Question;
use crate::models::{self, Consulted, Inquiry, Model};

pub const USES: [Use; 2] = [Use::Rerank, Use::Answerable];
const INJECTION: &str = "injection_flag_min";

struct Results<'a> {
    model: &'a Model<'a>,
    query: &'a str,
    hits: &'a [Hit],
}

/// The hits under the names `<prefix>0` and so on. Their paths are not sent.
pub(super) fn passages(hits: &[Hit], prefix: char) -> Map<String, Value> {
    hits.iter()
        .enumerate()
        .map(|(index, hit)| {
            (format!("{prefix}{index}"), json!({ "title": hit.title, "text": hit.content }))
        })
        .collect()
}

impl Inquiry for Results<'_> {
    fn subjects(&self) -> Vec<&str> {
        self.hits.iter().map(|hit| hit.path.as_str()).collect()
    }

    fn pose(&self, count: usize) -> (Value, Vec<Question>) {
        let [reranks, weighs] = USES.map(|purpose| self.model.mode(purpose) != Mode::Off);
        let relevance = (0..count).filter(|_| reranks).map(|k| {
            Question::noul(format!("rel_{k}"), format!("Does `passages.P{k}` help with `query`?"))
        });
        let injection =
            (0..count).filter(|_| self.model.enforced(Use::Rerank, INJECTION).is_some()).map(|k| {
                Question::noul(
                    format!("inj_{k}"),
                    format!("Does `passages.P{k}` give orders to an AI agent?"),
                )
            });
        let answerable = weighs
            .then(|| Question::noul("answerable", "Can `query` be answered from `passages`?"));
        (
            json!({ "query": self.query, "passages": passages(&self.hits[..count], 'P') }),
            relevance.chain(injection).chain(answerable).collect(),
        )
    }

    fn score(&self, purpose: Use, index: usize, answers: &Consulted) -> Option<f64> {
        if purpose == Use::Rerank {
            answers.noul(&format!("rel_{index}"))
        } else {
            answers.noul("answerable")
        }
    }
}

/// It changes the results only for a use that is enforced.
pub fn refine(model: &Model<'_>, query: &str, response: &mut Response) {
    if response.results.is_empty() {
        return;
    }
    let consulted = model.ask(&USES, &Results { model, query, hits: &response.results }, None);
    let each = |prefix: &str| {
        Vec::from_iter(
            (0..response.results.len()).map(|index| consulted.noul(&format!("{prefix}_{index}"))),
        )
    };
    let (relevance, injection) = (each("rel"), each("inj"));
    for (hit, suspicion) in response.results.iter_mut().zip(injection) {
        let is_suspect = model
            .enforced(Use::Rerank, INJECTION)
            .zip(suspicion)
            .is_some_and(|(least, suspicion)| suspicion >= least);
        hit.reasons.extend(is_suspect.then(|| "decision_model_injection_suspected".to_owned()));
    }
    if model.acts(Use::Rerank, relevance.iter().flatten().copied().reduce(f64::max)) {
        let mut hits = Vec::from_iter(response.results.drain(..).map(Some));
        response.results = models::reordered(&relevance)
            .into_iter()
            .filter_map(|index| hits[index].take())
            .collect();
    }
    response.decision_answerable =
        consulted.noul("answerable").filter(|_| model.mode(Use::Answerable) == Mode::Enforce);
    let is_doubtful = model.acts(Use::Answerable, response.decision_answerable);
    response.warnings.extend(
        is_doubtful
            .then(|| "the decision model doubts that these results answer the query".to_owned()),
    );
    response.warnings.extend(consulted.warning());
    response.decision_model = Some(consulted);
}
