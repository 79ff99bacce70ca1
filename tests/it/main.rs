mod cobol;
mod compare;
mod forms;
mod hina;
mod web;
mod llm;
mod project;
mod retry;
