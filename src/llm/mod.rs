//! Optional advice from a language model. It adds text and scenarios, and never takes part in a comparison.

mod client;
mod fields;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::client::{Client, Failure};
pub use self::client::{KEY_VARIABLE, Tokens};
pub use self::fields::{Meaning, Suggestion};
use crate::config::{LlmConfig, Role};
use crate::hina::{Classification, HinaType};

const MAX_TEXT_CHARACTERS: usize = 600;

/// What was asked and what came of it, for the report.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Advice {
    pub server: String,
    pub model: String,
    /// In all requests. A reply from the cache takes none.
    #[serde(flatten)]
    pub tokens: Tokens,
    pub requests: Vec<Request>,
    pub meanings: Vec<Meaning>,
    pub explanations: Vec<Explanation>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Explanation {
    /// An index into the report's findings.
    pub finding: usize,
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub role: Role,
    pub status: Status,
    /// What the reply was used for, or why the rules had to do alone.
    pub note: String,
    #[serde(flatten)]
    pub tokens: Tokens,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Answered,
    Cached,
    Degraded,
}

pub struct Adviser {
    client: Client,
    roles: Vec<Role>,
    /// Why the server is asked no more in this run.
    outage: Option<String>,
    pub advice: Advice,
}

struct Question {
    role: Role,
    task: &'static str,
    schema: Value,
    data: Value,
}

impl Adviser {
    /// Absent when no endpoint is configured.
    pub fn new(config: &LlmConfig) -> Option<Self> {
        let client = Client::new(config)?;
        let (tokens, requests, meanings, explanations) = Default::default();
        let advice =
            Advice { server: client.server(), model: config.model.clone(), tokens, requests, meanings, explanations };
        Some(Self { client, roles: config.roles.clone(), outage: None, advice })
    }

    /// `check` turns a reply into its use and a note on that, or says why it has none.
    fn ask<R: DeserializeOwned, T>(
        &mut self,
        question: Question,
        check: impl Fn(R) -> Result<(T, String), String>,
    ) -> Option<T> {
        self.roles.contains(&question.role).then_some(())?;
        let request = self.client.request(question.task, &question.schema, &question.data);
        let accept = |content: &str| {
            // Without a schema in force, models put words or a code fence around the object.
            let object = content.find('{').zip(content.rfind('}')).and_then(|(start, end)| content.get(start..=end));
            let reply = serde_json::from_str(object.unwrap_or(content));
            check(reply.map_err(|error| format!("the reply does not fit the schema: {}", tidy(&error.to_string())))?)
        };
        let mut tokens = Tokens::default();
        let answer = match (self.client.recall(&request).and_then(|content| accept(&content).ok()), &self.outage) {
            (Some(used), _) => Ok((Status::Cached, used)),
            (None, Some(outage)) => Err(Failure::of_reply(format!("not asked, because earlier {outage}"))),
            (None, None) => self.client.send(&request, &mut tokens).and_then(|content| {
                let used = accept(&content).map_err(Failure::of_reply)?;
                self.client.remember(&request, content);
                Ok((Status::Answered, used))
            }),
        };
        let (status, used, note) = match answer {
            Ok((status, (used, note))) => (status, Some(used), note),
            Err(Failure { reason, is_lasting }) => {
                self.outage = self.outage.take().or(is_lasting.then(|| reason.clone()));
                (Status::Degraded, None, reason)
            }
        };
        let total = &mut self.advice.tokens;
        total.prompt_tokens = total.prompt_tokens.saturating_add(tokens.prompt_tokens);
        total.completion_tokens = total.completion_tokens.saturating_add(tokens.completion_tokens);
        self.advice.requests.push(Request { role: question.role, status, note, tokens });
        used
    }

    /// One of the candidates of a classification that is in doubt.
    pub fn second_opinion(&mut self, classification: &Classification) -> Option<HinaType> {
        #[derive(Deserialize)]
        struct Reply {
            category: String,
            reason: String,
        }
        let names: Vec<_> = classification.candidates.iter().map(|each| each.category.to_string()).collect();
        let candidates = classification.candidates.iter().map(|each| {
            let evidence = each.evidence.iter().map(|each| json!({"source": each.source, "finding": each.finding}));
            json!({"category": each.category, "evidence": evidence.collect::<Vec<_>>()})
        });
        let question = Question {
            role: Role::HinaType,
            task: "Choose the standard batch shape that fits this evidence best, and say why in one sentence.",
            schema: object(json!({"category": {"type": "string", "enum": names}, "reason": text(200)})),
            data: candidates.collect(),
        };
        self.ask(question, |Reply { category, reason }| {
            let chosen = category.parse::<HinaType>().ok().filter(|each| names.contains(&each.category.to_string()));
            let chosen = chosen.ok_or("the reply names none of the candidates")?;
            Ok((chosen.clone(), format!("{chosen}: {}", tidy(&reason))))
        })
    }

    /// Notes a few sentences on the likely cause of a difference that is already confirmed.
    pub fn explain(&mut self, finding: usize, description: &str) {
        #[derive(Deserialize)]
        struct Reply {
            explanation: String,
        }
        let question = Question {
            role: Role::Explanation,
            task: "A Java translation gave another result than its COBOL original. Say in at most three sentences \
                what the Java probably does wrong.",
            schema: object(json!({"explanation": text(MAX_TEXT_CHARACTERS)})),
            data: description.into(),
        };
        let text = self.ask(question, |Reply { explanation }| match tidy(&explanation) {
            text if text.is_empty() => Err("the explanation is empty".into()),
            text => Ok((text, "a difference was explained".into())),
        });
        self.advice.explanations.extend(text.map(|text| Explanation { finding, text }));
    }
}

/// The schema of an object that has exactly these properties.
fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|each| each.keys()).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn list(items: Value, most: usize) -> Value {
    json!({"type": "array", "items": items, "maxItems": most})
}

fn text(most: usize) -> Value {
    json!({"type": "string", "maxLength": most})
}

/// A reply's text as one line of bounded length, with nothing that a terminal would act on.
fn tidy(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").chars().take(MAX_TEXT_CHARACTERS).collect()
}
