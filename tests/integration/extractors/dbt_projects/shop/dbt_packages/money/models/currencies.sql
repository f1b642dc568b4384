select 'EUR' as currency, 100 as cents
