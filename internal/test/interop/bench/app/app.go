// Package app is the application that every server of the benchmark serves.
package app

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"
)

// Fillers is how many copies of Search bring the tools to 106.
const Fillers = 103

// FillerName names one of them.
func FillerName(i int) string { return fmt.Sprintf("search_archive_%03d", i) }

// The tools' descriptions.
const (
	AddText    = "Add two integers."
	EchoText   = "Return the text that was sent."
	SearchText = "Find the tickets that match some words and a filter, and return a page of them."
)

// AddIn is the input of Add.
type AddIn struct {
	A int64 `json:"a" jsonschema:"the first term"`
	B int64 `json:"b" jsonschema:"the second term"`
}

// AddOut is the output of Add.
type AddOut struct {
	Sum int64 `json:"sum"`
}

// Add adds.
func Add(_ context.Context, in AddIn) (AddOut, error) { return AddOut{in.A + in.B}, nil }

// Text is the input and the output of Echo.
type Text struct {
	Text string `json:"text" jsonschema:"any text"`
}

// Echo returns its input.
func Echo(_ context.Context, in Text) (Text, error) { return in, nil }

// SearchIn is the input of Search.
type SearchIn struct {
	Query  string `json:"query" jsonschema:"words to look for"`
	Limit  int    `json:"limit" jsonschema:"the most tickets to return"`
	Filter Filter `json:"filter"`
}

// A Filter narrows a search.
type Filter struct {
	Labels   []string `json:"labels" jsonschema:"labels that a ticket must have"`
	Open     bool     `json:"open"`
	Priority Range    `json:"priority"`
}

// A Range includes both ends.
type Range struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

// SearchOut is the output of Search.
type SearchOut struct {
	Total   int      `json:"total"`
	Tickets []Ticket `json:"tickets"`
}

// A Ticket is one result.
type Ticket struct {
	ID     int      `json:"id"`
	Title  string   `json:"title"`
	Score  float64  `json:"score"`
	Open   bool     `json:"open"`
	Labels []string `json:"labels"`
}

// Search makes its results from its input, so a reply shows that all of it arrived.
func Search(_ context.Context, in SearchIn) (SearchOut, error) {
	out := SearchOut{Total: in.Filter.Priority.Min + in.Filter.Priority.Max, Tickets: make([]Ticket, in.Limit)}
	for i := range out.Tickets {
		out.Tickets[i] = Ticket{ID: 1000 + i, Title: in.Query, Score: 1 - float64(i)/32, Open: in.Filter.Open, Labels: in.Filter.Labels}
	}
	return out, nil
}

// Serve serves h on a free loopback port, which it prints, for good.
func Serve(h http.Handler) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr())
	log.Fatal((&http.Server{Handler: h, ReadHeaderTimeout: time.Minute}).Serve(listener))
}
