"""What tests share: daemons, cases with known answers, plain versions of the models, and a faulty link."""
