mod forms;
mod hina;
