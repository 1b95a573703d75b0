// Package overload asks too much of a real decklog, and checks what it refuses, whom it goes on serving, and the most
// memory that it ever holds. It logs the times that it sees, and asserts nothing about them.
package overload
