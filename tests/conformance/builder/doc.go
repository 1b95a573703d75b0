// Package builder checks each strategy of a build, its limits and its isolation, on a real engine and a real registry.
package builder
