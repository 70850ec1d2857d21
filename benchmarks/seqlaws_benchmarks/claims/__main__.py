from seqlaws_benchmarks.claims.measuring import main

if __name__ == "__main__":
    main()
