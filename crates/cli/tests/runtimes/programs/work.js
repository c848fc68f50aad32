function leaf(x) {
  for (let i = 0; i < 2000; i++) x = (x * 31 + i) | 0; // hot line
  return x;
}

function outer() {
  let x = 0;
  for (let i = 0; i < 100000; i++) x = leaf(x);
  return x;
}

// Each function is garbage before the next is made, so they share addresses.
function churn() {
  for (let round = 0; round < 8; round++) {
    const source = `return function made${round}(x) { for (let i = 0; i < 5e7; i++) x = (x * 31 + i) | 0; return x; }`;
    new Function(source)()(round);
    gc();
    gc();
  }
}

process.argv[2] === "churn" ? churn() : outer();
