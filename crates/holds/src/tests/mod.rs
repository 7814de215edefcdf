mod digests;
mod property;
mod tables;
mod world;
