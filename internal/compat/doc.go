// Package compat has only tests, which hold each release to what earlier ones have stored.
//
// Each folder of testdata is a pipeline's state and output in the middle of a run, as the first release
// of that format wrote it, and never changes. docs/stored-formats.md says how to add one.
package compat
