mod cobol;
mod compare;
mod forms;
mod hina;
mod web;
