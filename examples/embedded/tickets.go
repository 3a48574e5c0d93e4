package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	maxTickets = 10_000
	maxTitle   = 200
)

var errFull = errors.New("there is no room for another ticket; purge the closed ones")

type ticket struct {
	ID     int    `json:"id"`
	Title  string `json:"title"`
	Author string `json:"author"`
	Closed bool   `json:"closed"`
}

// tickets is the service's data, in memory. It knows nothing of HTTP or MCP.
type tickets struct {
	mu     sync.Mutex
	all    []ticket
	lastID int
}

func (db *tickets) create(title, author string) (ticket, error) {
	if title = strings.TrimSpace(title); title == "" || utf8.RuneCountInString(title) > maxTitle {
		return ticket{}, fmt.Errorf("a ticket needs a title of 1 to %d characters", maxTitle)
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if len(db.all) >= maxTickets {
		return ticket{}, errFull
	}
	db.lastID++
	t := ticket{ID: db.lastID, Title: title, Author: author}
	db.all = append(db.all, t)
	return t, nil
}

// search returns the tickets whose title holds text, in any case, newest first.
func (db *tickets) search(text string) []ticket {
	db.mu.Lock()
	defer db.mu.Unlock()
	found, text := []ticket{}, strings.ToLower(text)
	for _, t := range slices.Backward(db.all) {
		if strings.Contains(strings.ToLower(t.Title), text) {
			found = append(found, t)
		}
	}
	return found
}

func (db *tickets) close(id int) (ticket, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	i := slices.IndexFunc(db.all, func(t ticket) bool { return t.ID == id })
	if i < 0 {
		return ticket{}, fmt.Errorf("there is no ticket %d", id)
	}
	db.all[i].Closed = true
	return db.all[i], nil
}

// purge deletes the closed tickets, and returns how many there were.
func (db *tickets) purge() int {
	db.mu.Lock()
	defer db.mu.Unlock()
	before := len(db.all)
	db.all = slices.DeleteFunc(db.all, func(t ticket) bool { return t.Closed })
	return before - len(db.all)
}
