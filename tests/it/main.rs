mod cobol;
mod forms;
mod hina;
