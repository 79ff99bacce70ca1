mod cobol;
mod compare;
mod forms;
mod hina;
mod llm;
mod project;
mod retry;
mod web;
