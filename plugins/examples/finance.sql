-- The table that the finance plugin reads, with a few made-up rows.

CREATE TABLE transactions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    booked date NOT NULL,
    account text NOT NULL,
    description text NOT NULL,
    amount numeric(18, 2) NOT NULL
);

CREATE INDEX ON transactions (account, booked);

INSERT INTO transactions (booked, account, description, amount) VALUES
    ('2026-01-02', 'checking', 'Salary', 3200.00),
    ('2026-01-03', 'checking', 'Rent', -1150.00),
    ('2026-01-09', 'checking', 'Café', -4.80),
    ('2026-01-15', 'savings', 'Deposit', 500.00);
